"""Images have one layout, and a barrier inside a pass stores what has been drawn."""

FEATURES = ["attachmentFeedbackLoopLayout"]
