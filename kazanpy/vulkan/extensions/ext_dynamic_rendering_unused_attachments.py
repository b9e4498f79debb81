"""Code is made for the attachments that a pass has, whatever its pipeline was told."""

FEATURES = ["dynamicRenderingUnusedAttachments"]
