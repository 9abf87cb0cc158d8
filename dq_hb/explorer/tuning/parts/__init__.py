"""The parts of the page. Each is a Shiny module, with a `layout` and a `server`."""
