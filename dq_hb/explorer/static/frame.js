// Shiny only greys the page when its server has gone.
$(document).on("shiny:disconnected", () => (document.getElementById("disconnected").hidden = false));
