"""Plot style and the blocks of a page. Nothing here knows a model."""
