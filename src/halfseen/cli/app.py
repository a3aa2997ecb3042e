"""The table of commands, and how each one ends. A command's module is imported only when it runs."""

import logging
import os
import sys
from collections.abc import Sequence

from cyclopts import App, CycloptsError, Parameter

from halfseen import __version__
from halfseen.errors import InputError, log

_BAD_INPUT, _INTERRUPTED, _BROKEN_PIPE = 2, 130, 141

app = App(
    name="halfseen",
    help="Learn from categorical data of which part is unseen.\n\n"
    "Example: halfseen fit classes example:gss82 --k 1-4 --report gss82.html",
    version=__version__,
    help_format="plaintext",
    default_parameter=Parameter(negative=()),
    result_action="return_value",
)
app.register_install_completion_command()
fit = App(name="fit", help="Fit a model to data.")
app.command(fit)

fit.command(
    "halfseen.cli.fit_classes:command", name="classes", help="Find latent classes in a table of answers."
)
fit.command(
    "halfseen.cli.fit_noisy_or:command", name="noisy-or", help="Learn how strongly inputs cause an outcome."
)
fit.command("halfseen.cli.fit_bayes:command", name="bayes", help="Learn a naive Bayes classifier.")
fit.command("halfseen.cli.fit_network:command", name="network", help="Learn a Bayesian network's tables.")
fit.command("halfseen.cli.fit_recommender:command", name="recommender", help="Learn who will like what.")
fit.command("halfseen.cli.fit_clusters:command", name="clusters", help="Group rows by k-medoids or k-means.")

app.command(
    "halfseen.cli.show:command", name="show", help="Print a saved model's summary, or write its report."
)
app.command("halfseen.cli.predict:command", name="predict", help="Give each row's class and probabilities.")
app.command("halfseen.cli.score:command", name="score", help="Say how well a model suits some data.")
app.command(
    "halfseen.cli.recommend:command", name="recommend", help="Recommend items to a user or a newcomer."
)
app.command("halfseen.cli.impute:command", name="impute", help="Fill a table's blanks.")
app.command("halfseen.cli.sample:command", name="sample", help="Draw new rows from a model.")
app.command("halfseen.cli.query:command", name="query", help="Ask a Bayesian network about some nodes.")
app.command("halfseen.cli.graph:app", name="graph", help="Ask a graph about independence, with reasons.")
app.command("halfseen.cli.convert:command", name="convert", help="Write a network in another format.")
app.command("halfseen.cli.relabel:command", name="relabel", help="Name or reorder a model's latent classes.")


def run(arguments: Sequence[str], program: App = app, shown: int = logging.INFO) -> int:
    """Run one command line, and give its exit code. Messages below the level `shown` are dropped."""
    notes, level = logging.StreamHandler(_StandardError()), log.level
    log.addHandler(notes)
    log.setLevel(shown)
    try:
        program(list(arguments), exit_on_error=False, print_error=False)
        sys.stdout.flush()
    except (InputError, CycloptsError) as error:
        print(f"halfseen: {error}", file=sys.stderr)
        return _BAD_INPUT
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or Python complains as it exits
        return _BROKEN_PIPE
    except (MemoryError, OSError) as error:
        print(f"halfseen: {error or 'Out of memory.'}", file=sys.stderr)
        return 1
    except SystemExit as exit:
        if exit.code != _INTERRUPTED:
            raise
        print("halfseen: Interrupted.", file=sys.stderr)
        return _INTERRUPTED
    finally:
        log.removeHandler(notes)
        log.setLevel(level)
    return 0


class _StandardError:
    """Looked up at each write, because a progress bar puts itself in its place."""

    def write(self, text: str) -> None:
        sys.stderr.write(text)


def main() -> None:
    sys.exit(run(sys.argv[1:]))
