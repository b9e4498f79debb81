"""Any colour for a sampler's border. It is rounded to the format of the view that is sampled."""

from kazanpy.device.resources.tables import MAX_SAMPLERS

FEATURES = ["customBorderColors", "customBorderColorWithoutFormat"]
PROPERTIES = {"maxCustomBorderColorSamplers": MAX_SAMPLERS}
