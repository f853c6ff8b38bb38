"""The charts, as SVG. Every axis runs from 0 to 1, and the style sheet gives the colours."""

from collections.abc import Mapping

import numpy as np

from wsabie_text.evaluation.report.markup import Markup, element

# Narrow enough that the lettering can still be read at a phone's width.
_WIDTH, _HEIGHT = 420, 340
_LEFT, _RIGHT, _TOP, _BOTTOM = 50, 408, 24, 296


def _x(value: float) -> float:
    return float(_LEFT + value * (_RIGHT - _LEFT))


def _y(value: float) -> float:
    return float(_BOTTOM - value * (_BOTTOM - _TOP))


def _line(xs: np.ndarray | list[float], ys: np.ndarray | list[float], style: str) -> Markup:
    points = (f"{_x(x):.1f},{_y(y):.1f}" for x, y in zip(xs, ys, strict=True) if not np.isnan(y))
    return element("polyline", points=" ".join(points), class_=style)


def _figure(across: str, up: str, marks: list[Markup], key: Mapping[str, str]) -> Markup:
    """`key` has the name of each style of line."""
    axes = []
    for tick in (0, 0.2, 0.4, 0.6, 0.8, 1):
        axes += [
            _line([0, 1], [tick, tick], "grid"),
            element("text", f"{tick:g}", x=_LEFT - 16, y=_y(tick) + 4),
            element("text", f"{tick:g}", x=_x(tick), y=_BOTTOM + 18),
        ]
    axes += [
        element("text", across, x=_x(0.5), y=_HEIGHT - 6),
        element("text", up, transform=f"translate(12 {_y(0.5)}) rotate(-90)"),
    ]
    size, summary = f"0 0 {_WIDTH} {_HEIGHT}", f"{up} against {across.lower()}"
    chart = element("svg", *axes, *marks, viewBox=size, role="img", aria_label=summary)
    samples = (
        element(
            "span",
            element(
                "svg", element("polyline", points="0,4 26,4", class_=style), viewBox="0 0 26 8"
            ),
            name,
        )
        for style, name in key.items()
    )
    return element("figure", chart, element("figcaption", *samples), class_="chart")


def thresholds(
    cuts: np.ndarray, precision: np.ndarray, recall: np.ndarray, f1: np.ndarray, own: float
) -> Markup:
    caption = f"threshold, {own:.3f}"
    marks = [
        _line([own, own], [0, 1.02], "guide"),
        element("text", caption, x=_x(min(max(own, 0.2), 0.8)), y=_TOP - 11, class_="strong"),
        _line(cuts, precision, "precision"),
        _line(cuts, recall, "recall"),
        _line(cuts, f1, "f1"),
        element("circle", cx=_x(own), cy=_y(f1[np.searchsorted(cuts, own)]), r=4.5),
    ]
    key = {"precision": "Precision", "recall": "Recall", "f1": "F1"}
    return _figure("Threshold", "Precision, recall and F1", marks, key)


def calibration(counts: np.ndarray, stated: np.ndarray, observed: np.ndarray) -> Markup:
    radii = 2.5 + 6 * np.sqrt(counts / counts.max())
    marks = [_line([0, 1], [0, 1], "guide"), _line(stated, observed, "f1")]
    for x, y, radius in zip(stated, observed, radii, strict=True):
        marks.append(element("circle", cx=_x(x), cy=_y(y), r=radius))
    key = {"f1": "This model", "guide": "Ideal"}
    return _figure("Stated probability", "Share that is right", marks, key)


def bar(share: float) -> Markup:
    """A small bar for a table's cell."""
    parts = element("rect", width=100, height=10), element("rect", width=100.0 * share, height=10)
    return element("svg", *parts, viewBox="0 0 100 10", class_="bar", aria_hidden="true")
