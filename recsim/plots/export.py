"""Save, encode and close figures."""

import io
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt
from matplotlib.axes import Axes
from matplotlib.figure import Figure
lazy from IPython.display import Image, display

# Without a date or a version in its metadata, a redrawn figure has the same bytes.
METADATA: dict[str, Any] = {"png": {"Software": None}, "pdf": {"CreationDate": None}, "svg": {"Date": None}}


def encode_figure(drawn: Figure | Axes, *file_formats: str) -> list[bytes]:
    """Return a figure as the contents of image files, cropped or extended to all that it shows.

    Parameters
    ----------
    drawn
        A figure, or one of its Axes.
    *file_formats
        Formats that Matplotlib writes, such as "png", "pdf" or "svg".

    Returns
    -------
    list of bytes
    """
    figure, buffers = drawn.figure.figure, [io.BytesIO() for _ in file_formats]
    figure.draw_without_rendering()
    bounds, layout_engine = figure.get_tightbbox().padded(0.1), figure.get_layout_engine()
    figure.set_layout_engine(None)  # the layout takes longer than the rendering, so it is computed only once
    try:
        with plt.rc_context({"pdf.fonttype": 42}):  # TrueType, since many publishers refuse Type 3 fonts
            for buffer, name in zip(buffers, file_formats, strict=True):
                figure.savefig(buffer, format=name, dpi=180, bbox_inches=bounds, metadata=METADATA.get(name))
    finally:
        figure.set_layout_engine(layout_engine)
    return [buffer.getvalue() for buffer in buffers]


def save(drawn: Figure | Axes, path: str | Path) -> None:
    """Write a figure to a file, creating its directory if necessary.

    Parameters
    ----------
    drawn
        A figure, or one of its Axes.
    path
        The file to write. Its suffix selects the format.
    """
    path = Path(path).expanduser()
    (content,) = encode_figure(drawn, path.suffix[1:].lower())
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)


def show_inline(drawn: Figure | Axes, png: bytes) -> None:
    """Under Jupyter's inline backend, display a figure's `png` and close it, so that it is not rendered again."""
    if "inline" in plt.get_backend():
        close_figure(drawn)
        display(Image(png, retina=True))


def close_figure(drawn: Figure | Axes) -> None:
    """Remove a figure from pyplot, which otherwise keeps it in memory.

    Parameters
    ----------
    drawn
        A figure, or one of its Axes.
    """
    plt.close(drawn.figure.figure)
