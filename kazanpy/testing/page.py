"""One HTML page of all the failures. It has no scripts, and needs only the pictures beside it."""

import time
from html import escape

from kazanpy.testing.events import Event, Figure
from kazanpy.testing.folder import SIGNATURE

_ZOOM = 12
_STYLE = """
:root { color-scheme: light dark; font: 15px/1.45 system-ui, sans-serif }
body { max-width: 1200px; margin: 2em auto; padding: 0 1.5em; overflow-wrap: anywhere }
h1 { font-size: 1.5em; margin-bottom: 0 }
h2 { font: bold 1.05em ui-monospace, monospace }
section { border-top: 1px solid #8886; margin-top: 1.5em }
.problem { white-space: pre-wrap }
small { opacity: .75 }
.figures { display: grid; grid-template-columns: repeat(3, minmax(0, 1fr)); gap: 0 1em }
figure { margin: 0; display: grid; grid-row: span 3; grid-template-rows: subgrid; gap: .4em }
img, .zoom { image-rendering: pixelated; outline: 1px solid #8886 }
img { display: block; width: 100%; min-height: 8px;
      background: repeating-conic-gradient(#999 0 25%, #ccc 0 50%) 0 0 / 16px 16px }
.picture { position: relative; display: block; align-self: start }
.ring { position: absolute; width: 22px; height: 22px; margin: -13px;
        border: 2px solid #0ff; border-radius: 50% }
.zoom { position: relative; height: 108px; background: #8883 no-repeat }
.zoom .ring { left: 50%; top: 50% }
"""


def page(failures: list[Event], total: int) -> str:
    heading = f"{len(failures)} of {total} golden images failed"
    sections = "\n".join(map(_section, failures))
    return f"""{SIGNATURE}
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<title>{heading}</title><style>{_STYLE}</style>
<h1>{heading}</h1>
<p>In the run that ended at {time.strftime("%Y-%m-%d %H:%M:%S %z")}.
To accept the actual images, run pytest with <code>--kazanpy-update</code>.<br>
<small>Differences run from red to yellow, the largest, which is ringed and enlarged below.
Black is equal, blue is within the tolerance, and magenta is NaN or infinity.</small></p>
{sections}
</html>
"""


def _section(event: Event) -> str:
    figures = "\n".join(_figure(each, event.get("worst")) for each in event.get("figures", []))
    return f"""<section><h2>{escape(event["title"])}</h2>
<p class="problem">{escape(event["problem"])}
<small>{escape(event["golden"])}</small></p>
<div class="figures">{figures}</div></section>"""


def _figure(figure: Figure, worst: list[int] | None) -> str:
    role, picture = figure["role"], escape(figure["picture"])
    width, height = figure["width"], figure["height"]
    ring = zoom = ""
    if worst:
        x, y = worst[0] + 0.5, worst[1] + 0.5
        if role == "difference":
            ring = f'<span class="ring" style="left: {x / width:%}; top: {y / height:%}"></span>'
        # 50% centres the picture in its box, and these move the pixel there.
        left, top = (width / 2 - x) * _ZOOM, (height / 2 - y) * _ZOOM
        zoom = f"""<div class="zoom" style="background-image: url({picture});
background-size: {width * _ZOOM}px {height * _ZOOM}px;
background-position: calc(50% + {left}px) calc(50% + {top}px)"><span class="ring"></span></div>"""
    return f"""<figure><figcaption><a href="{escape(figure["exact"])}">{role}</a>
<small>{escape(figure["caption"])}</small></figcaption>
<a class="picture" href="{picture}"><img src="{picture}" alt="{role}">{ring}</a>{zoom}</figure>"""
