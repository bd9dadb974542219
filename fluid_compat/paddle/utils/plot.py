"""Training curves, drawn with Matplotlib."""

from __future__ import annotations

import os
from typing import Any

from ...errors import located, user_origin

__all__ = ["PlotData", "Ploter"]


class PlotData:
    """The points of one curve."""

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self.step: list[Any] = []
        self.value: list[Any] = []

    def append(self, step: Any, value: Any) -> None:
        self.step.append(step)
        self.value.append(value)


class Ploter:
    """Collects one curve for each title. With DISABLE_PLOT=True it draws nothing."""

    def __init__(self, *args: str) -> None:
        self.__plot_data__ = {title: PlotData() for title in args}

    def append(self, title: str, step: Any, value: Any) -> None:
        """Add a point to the curve of this title."""
        if title not in self.__plot_data__:
            message = f"this Ploter has the curves {list(self.__plot_data__)}, and no {title!r}"
            raise ValueError(located(message, user_origin()))
        self.__plot_data__[title].append(step, value)

    def reset(self) -> None:
        """Forget all points."""
        for curve in self.__plot_data__.values():
            curve.reset()

    def plot(self, path: Any = None) -> None:
        """Draw the curves into an image file, or else in place of a notebook cell's output."""
        if os.environ.get("DISABLE_PLOT") == "True":
            return
        from matplotlib import pyplot

        figure, axes = pyplot.subplots()
        try:
            drawn = {title: curve for title, curve in self.__plot_data__.items() if curve.step}
            lines = [axes.plot(curve.step, curve.value)[0] for curve in drawn.values()]
            axes.legend(lines, list(drawn), loc="upper left")
            if path is None:
                from IPython.display import display

                display(figure, clear=True)
            else:
                figure.savefig(path)
        finally:
            pyplot.close(figure)
