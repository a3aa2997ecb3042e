from halfseen.cli.options import ChosenK, ModelPath
from halfseen.cli.output import ShowFlags
from halfseen.families.kinds import load_result
from halfseen.formats.output import check_outputs


def command(model: ModelPath, /, *, k: ChosenK = None, output: ShowFlags = ShowFlags()) -> None:
    """Print a saved model's summary, or write its report.

    For example: halfseen show gss82.model --k 2 --report two.html
    """
    check_outputs([output.report], [model])
    result = load_result(model)
    output.show(result if k is None else result.choose(k))
