"""A surface says that it cannot show protected images, which the device does not have."""
