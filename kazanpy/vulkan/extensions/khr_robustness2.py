"""Every access is checked to the byte, and a null descriptor reads as zero."""

FEATURES = ["robustBufferAccess2", "robustImageAccess2", "nullDescriptor"]
PROPERTIES = {f"robust{kind}BufferAccessSizeAlignment": 1 for kind in ("Storage", "Uniform")}
