"""Draw the README's picture, docs/result.jpg: all that the bundled model finds in three of the examples."""

from pathlib import Path

from PIL import Image

import dpm3d

ROOT = Path(__file__).parents[1]
PHOTOS = {"highway": 60, "study": 132, "forest": 100}
"""With the top row of the strip that is shown."""
WIDTH, HEIGHT, GAP = 512, 380, 6


def main() -> None:
    detector = dpm3d.load("all")
    sheet = Image.new("RGB", (len(PHOTOS) * (WIDTH + GAP) - GAP, HEIGHT), "white")
    for column, (name, top) in enumerate(PHOTOS.items()):
        drawn = detector.detect(ROOT / "examples" / f"{name}.jpg").draw()
        sheet.paste(drawn.crop((0, top, WIDTH, top + HEIGHT)), (column * (WIDTH + GAP), 0))
    sheet.save(ROOT / "docs" / "result.jpg", quality=88, subsampling=0)


if __name__ == "__main__":
    main()
