"""How predictions are judged, and models compared and chosen."""
