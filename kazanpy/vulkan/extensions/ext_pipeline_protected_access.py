"""No memory is protected, so no pipeline has anything to give up."""

FEATURES = ["pipelineProtectedAccess"]
