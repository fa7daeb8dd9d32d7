"""Two images of one object side by side, with their parts joined."""

import numpy as np
from PIL import Image, ImageDraw

from dpm3d.arrays import Pixels
from dpm3d.pose.matching import Match
from dpm3d.structures.colours import part_colour

_HEIGHT = 600
_WIDEST = 2400
_RADIUS = 6


def draw_match(match: Match) -> Pixels:
    """A part that both images show is joined by a line. A hidden one is a ring."""
    panels, points = [], []
    left = 0
    for found, own in zip(match.detections, match.points, strict=True):
        drawn = found.draw(parts=True)
        scale = min(_HEIGHT / drawn.height, _WIDEST / drawn.width)
        panels.append((drawn.resize([max(round(side * scale), 1) for side in drawn.size]), left))
        points.append(own * scale + np.array([left, 0]))
        left += panels[-1][0].width
    sheet = Image.new("RGB", (left, max(panel.height for panel, _ in panels)))
    for panel, at in panels:
        sheet.paste(panel, (at, 0))
    pen = ImageDraw.Draw(sheet)
    for part_id, (ends, visible) in enumerate(zip(np.stack(points, axis=1), match.visible.T, strict=True)):
        colour = part_colour(part_id)
        if visible.all():
            pen.line(ends.ravel().tolist(), colour, width=2)
        for end, shown in zip(ends.tolist(), visible, strict=True):
            pen.circle(end, _RADIUS, fill=colour if shown else None, outline=colour, width=2)
    return np.array(sheet)
