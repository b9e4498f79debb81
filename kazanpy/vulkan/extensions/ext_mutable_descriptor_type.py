"""Every descriptor has one form, so a binding can hold any type."""

FEATURES = ["mutableDescriptorType"]
