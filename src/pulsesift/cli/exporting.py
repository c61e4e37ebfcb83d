"""`export`."""

from pathlib import Path
from typing import Annotated

import typer

from pulsesift.cli.console import counted, printable, progress_display, report


def export(
    out: Annotated[Path, typer.Argument(metavar="OUT", help="The folder of a search.")],
    formats: Annotated[
        list[str],
        typer.Option(
            "--format",
            metavar="NAME",
            help="presto, heimdall, transientx, your, fetch, filterbank or voevent for bursts; candyjar for "
            "folded candidates. May repeat.",
        ),
    ],
    to: Annotated[
        Path | None,
        typer.Option("--to", "-o", help="Each format gets a folder in this one. By default OUT/export."),
    ] = None,
    label: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME",
            help="Only real, known, unsure, interference, noise or unlabelled. May repeat. By default all "
            "but interference and noise.",
        ),
    ] = None,
    snr_min: Annotated[float | None, typer.Option(help="Lowest S/N to export.")] = None,
    rejected: Annotated[bool, typer.Option("--rejected", help="Also what the search rejected.")] = False,
    data: Annotated[Path | None, typer.Option(help="A folder to which the raw files have moved.")] = None,
    margin: Annotated[float, typer.Option(help="Seconds on either side of a filterbank's sweep.")] = 0.5,
    role: Annotated[str, typer.Option(help="Of the VOEvents: test, observation or utility.")] = "test",
    ivorn: Annotated[str | None, typer.Option(help="Their author: ivo://institute/instrument.")] = None,
    contact_name: Annotated[str, typer.Option(help="Whom to ask about them.")] = "",
    contact_email: Annotated[str, typer.Option(help="That person's address.")] = "",
    position_error: Annotated[float | None, typer.Option(help="Their position's error, degrees.")] = None,
) -> None:
    """Write candidates in other tools' formats. Nothing is sent anywhere."""
    from pulsesift.api.exporting import export as write

    with progress_display() as progress:
        results = write(
            out,
            formats,
            to,
            labels=label or (),
            snr_min=snr_min,
            rejected=rejected,
            data=data,
            margin_s=margin,
            role=role,
            ivorn=ivorn,
            contact_name=contact_name,
            contact_email=contact_email,
            position_error_deg=position_error,
            keep_going=True,
            progress=progress,
        ).values()
    for result in results:
        amounts = f"{counted(result.candidates, 'candidate')} in {counted(len(result.files), 'file')}"
        typer.echo(printable(f"Wrote {amounts}: {result.folder}"))
    report(
        dict.fromkeys(warning for result in results for warning in result.warnings),
        dict.fromkeys(error for result in results for error in result.errors),
    )
