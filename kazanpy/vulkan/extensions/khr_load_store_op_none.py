"""Loading and storing leave an attachment as it was, so they serve for doing neither."""
