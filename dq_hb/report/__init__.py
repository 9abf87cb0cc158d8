"""Views of results: sentences, charts, the HTML page and spreadsheets."""
