"""What is said and shown about clusters."""

from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from halfseen.data.coding import append_columns
from halfseen.errors import counted, listing
from halfseen.families.clusters.result import ClusterFit
from halfseen.report.document import Document, Grid, Part, Plot, Text

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_METHODS = {"swap": "swap search", "alternate": "the alternating method", "means": "k-means"}
_MOST_CLUSTERS_ACROSS = 12
_MOST_NUMBERED = 60
_MARKERS = "osD^vPX"


def describe(fit: ClusterFit) -> Document:
    is_means, k = fit.medoids is None, fit.plan.n_clusters
    parts: list[Part] = [_data_text(fit), _fit_text(fit)]
    if fit.is_sampled:
        parts.append(Text(fit.sampling_in_words()))
    if not fit.converged:
        warning = (
            f"Not converged after {counted(fit.n_iter, 'iteration')}. Raise --max-iter (max_iter) to go on."
        )
        parts.append(Text(warning, is_warning=True))
    parts += [_clusters_grid(fit), _map_plot(fit), _centres_grid(fit)]
    return Document(f"{'K-means' if is_means else 'K-medoids'}: {counted(k, 'cluster')}", parts)


def _data_text(fit: ClusterFit) -> Text:
    ruler = fit.coding
    text = f"{counted(fit.n_rows, 'row')} ({fit.n_distinct:,} different), by {ruler.metric.capitalize()} distance"
    if ruler.metric == "precomputed":
        text = f"{counted(fit.n_rows, 'row')}, by precomputed distances."
    elif ruler.quantities and ruler.categories.items:
        text += f". Quantities: {listing(ruler.quantities)}. Categories: {listing(ruler.categories.names)}."
    else:
        text += f" over {counted(len(ruler.items), 'column')} of {'numbers' if ruler.quantities else 'categories'}."
    if fit.n_unanswered:
        text += f" Not counted, for want of any answer: {counted(fit.n_unanswered, 'row')}."
    return Text(text)


def _fit_text(fit: ClusterFit) -> Text:
    loss = "squared distances to the means" if fit.medoids is None else "distances to the medoids"
    text = (
        f"After {counted(fit.n_iter, 'iteration')} of {_METHODS[fit.plan.method]}, the sum of {loss} is "
        f"{fit.inertia:,.7g}."
    )
    if fit.silhouette is not None:
        estimated = "" if fit.silhouette.is_exact else ", estimated from a sample"
        text += f" The mean silhouette is {fit.silhouette.mean:.3f}{estimated}."
    return Text(text)


def _clusters_grid(fit: ClusterFit) -> Grid:
    spread = "mean squared distance" if fit.medoids is None else "mean distance"
    columns = {
        "cluster": np.arange(fit.plan.n_clusters),
        "rows": fit.sizes,
        "share": fit.sizes / fit.n_rows,
        spread: fit.distance_sums / np.where(fit.sizes > 0, fit.sizes, np.nan),
        "silhouette": fit.silhouette and fit.silhouette.by_cluster,
        "medoid row": fit.medoids,
    }
    frame = pl.DataFrame({name: values for name, values in columns.items() if values is not None})
    if fit.medoid_names is not None:
        frame = frame.with_columns(pl.Series("medoid", fit.medoid_names))
    caption = (
        "A silhouette near 1 means that a cluster stands apart, and one near 0 that it runs into another."
    )
    caption = (caption if fit.silhouette else "") + ("" if fit.medoids is None else " Rows count from 0.")
    return Grid("Clusters", frame, caption.strip(), {"rows": ",.10g", "share": ".1%", spread: ".4g"})


def _centres_grid(fit: ClusterFit) -> Grid:
    """A column for each cluster, as profiles are read, unless the clusters are many."""
    title = "Means" if fit.medoids is None else "Medoids"
    title = "Distances between the medoids" if fit.coding.metric == "precomputed" else title
    centres = fit.centres()
    formats = dict.fromkeys(fit.coding.quantities, ".6g" if fit.medoids is None else ".10g")
    if len(centres) > _MOST_CLUSTERS_ACROSS:
        numbered = append_columns(centres, {"cluster": np.arange(len(centres))})
        return Grid(title, numbered[:, [-1, *range(centres.width)]], formats=formats)
    cells = Grid(title, centres, formats=formats).cells(len(centres))
    columns = {f"cluster {cluster}": row for cluster, row in enumerate(cells)}
    return Grid(title, pl.DataFrame({"column": centres.columns, **columns}))


def _map_plot(fit: ClusterFit) -> Plot:
    caption = "The numbers mark the centres, and a dot's area shows how many rows it stands for."
    if len(fit.map.labels) < fit.n_distinct:
        caption += f" Shown is a sample of {len(fit.map.labels):,} different rows."
    if not fit.coding.is_flat:
        caption += (
            " The rows are placed by classical scaling, which keeps their distances as far as a plane can."
        )
    return Plot("map", "Map of the clusters", partial(_draw_map, fit), caption)


def _draw_map(fit: ClusterFit) -> "Figure":
    from halfseen.report.style import COLOURS, INK, new_figure, shortened

    figure, shown = new_figure(7, 5), fit.map
    axes = figure.subplots()
    usual = np.clip(6000 / len(shown.labels), 7, 50)
    areas = np.clip(usual * shown.weights / shown.weights.mean(), 4, 900)
    palette = COLOURS[:-1]
    for style in np.unique(styles := shown.labels % (len(palette) * len(_MARKERS))):
        marker, colour = divmod(int(style), len(palette))
        own = styles == style
        look = {"color": palette[colour], "marker": _MARKERS[marker], "alpha": 0.6, "linewidths": 0}
        axes.scatter(shown.places[own, 0], shown.places[own, 1], s=areas[own], **look)  # type: ignore[arg-type]
    axes.scatter(shown.centres[:, 0], shown.centres[:, 1], color=INK, marker="+", s=60, linewidths=1.2)
    for cluster, place in enumerate(shown.centres[:_MOST_NUMBERED]):
        box = {
            "boxstyle": "round,pad=0.2",
            "facecolor": "white",
            "edgecolor": palette[cluster % len(palette)],
        }
        axes.annotate(str(cluster), place, xytext=(7, 7), textcoords="offset points", bbox=box, weight="bold")
    if fit.coding.is_flat:
        axes.set(xlabel=shortened(fit.coding.names[0]), ylabel=shortened(fit.coding.names[1]))
    else:
        axes.set(xlabel="first axis", ylabel="second axis")
        axes.set_aspect("equal", adjustable="datalim")
    return figure
