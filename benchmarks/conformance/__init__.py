"""Runs Khronos's conformance suite, dEQP-VK, on kazanpy and on a peer. See docs/conformance.md."""
