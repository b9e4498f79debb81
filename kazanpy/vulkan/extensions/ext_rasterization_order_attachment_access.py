"""Input attachments that show each fragment what the earlier ones left, with no barrier."""

FEATURES = [f"rasterizationOrder{kind}AttachmentAccess" for kind in ("Color", "Depth", "Stencil")]
