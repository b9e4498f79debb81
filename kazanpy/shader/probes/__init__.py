"""Instrumentation. A stage that is bound with `Probes` is compiled again with an `Observer`, which
adds code that reports events to Python. That code only reads the shader's values, so they keep
their bits; and a stage without probes gets none of it.
"""
