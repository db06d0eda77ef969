"""Write a results folder's report, in every format, from its stored results alone."""

from pathlib import Path

from svmopt.experiment.results.crosscheck import false_claim
from svmopt.experiment.results.reading import Results, Row
from svmopt.experiment.results.records import RESIDUALS
from svmopt.experiment.results.store import Store
from svmopt.io.storage.writing import write_atomically, write_csv
from svmopt.report.compose import Report, compose
from svmopt.report.document import NOTHING, Cell, ResultTable
from svmopt.report.drawing import render
from svmopt.report.html import html
from svmopt.report.latex import tabular
from svmopt.report.markdown import markdown


def write_report(store: Store, most_charts: int) -> Report:
    with store.reporting():
        return _write_report(store, most_charts)


def _write_report(store: Store, most_charts: int) -> Report:
    results = Results.read(store)
    _write_results(store.folder / "results.csv", results)
    report = compose(results, most_charts)
    files: dict[str, str | bytes] = {}
    written = []
    drawings = {}
    for chart in report.charts:
        rendered = render(chart)
        drawings[chart.name] = rendered["svg"]
        files |= {f"figures/{chart.name}.{kind}": content for kind, content in rendered.items()}
        written.append(store.folder / f"figures/{chart.name}.csv")
        write_csv(written[-1], chart.columns, chart.data)
    for table in report.tables:
        files[f"tables/{table.name}.tex"] = tabular(table)
        written.append(store.folder / f"tables/{table.name}.csv")
        _write_table(written[-1], table)
    files["tables/cases.tex"] = "\n".join(
        tabular(table, f"{page.name}:") for page in report.pages for table in page.tables
    )
    files |= {"report.md": markdown(report), "report.html": html(report, drawings)}
    for name, content in files.items():
        written.append(store.folder / name)
        write_atomically(written[-1], content)
    store.replace_outputs(written)
    return report


def _write_table(path: Path, table: ResultTable) -> None:
    """Write the exact numbers. A last column has the caveats, if there are any, and each row's remarks."""
    columns, rows = table.columns, [list(map(_exact, row)) for row in table.rows]
    if table.caveats:
        for values, row in zip(rows, table.rows, strict=True):
            remarks = [f"{name}: {c.remark}." for name, c in zip(columns, row, strict=True) if c.remark]
            values.append(" ".join([*remarks, *(table.caveats if values is rows[0] else ())]))
        columns = [*columns, "caveats"]
    write_csv(path, columns, rows)


def _exact(cell: Cell) -> object:
    if cell.text == "unsupported" or cell.value is None:
        return None if cell.text == NOTHING else cell.text
    return cell.value


def _write_results(path: Path, results: Results) -> None:
    rows = [_fields(row) for row in results.rows]
    columns = list(dict.fromkeys(column for row in rows for column in row))
    write_csv(path, columns, ([row.get(column) for column in columns] for row in rows))


def _fields(row: Row) -> dict[str, object]:
    """A row of results.csv: the run, and then its case's settings."""
    case, result = row.case, row.result
    fields: dict[str, object] = {
        "case": case.name,
        "solver": row.solver,
        "status": result.status,
        "seconds": result.seconds,
        "iterations": result.iterations,
        **{
            name: getattr(result.bounds, name, None)
            for name in ("primal", "dual", "relative_gap", *RESIDUALS)
        },
        "claimed": result.claimed,
        "false_claim": false_claim(row) is not None,
        "kind": row.entry.kind,
        "tol": row.entry.tol if row.entry.kind != "baseline" else None,
        "time_limit": row.entry.time_limit,
        "repeats": len(result.times),
        "seconds_min": min(result.times, default=None),
        "seconds_max": max(result.times, default=None),
        "threads": result.threads,
        **{
            name: getattr(result, name)
            for name in (
                "support_vectors",
                "metric",
                "train_score",
                "test_score",
                "unlabelled_error",
                "message",
            )
        },
        "training_rows": case.rows,
        "features": case.features,
        "data_hash": case.data_hash,
    }
    return fields | {key: value for key, value in case.settings.items() if key not in fields}
