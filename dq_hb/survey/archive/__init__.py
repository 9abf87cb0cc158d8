"""Each period's responses, decisions and final, as the sources and the store now have them."""
