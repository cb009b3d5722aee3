"""`callproof replay`."""

from pathlib import Path

import click

from callproof_cli.input_files import InputFiles, files_argument
from callproof_cli.masking import masker_options
from callproof_cli.options import kafka_options
from callproof_connectors.files.replaying import replay
from callproof_connectors.kafka.publishing import PublishError
from callproof_formats.masking import Masker
from callproof_schemas import admin, topics
from callproof_schemas.settings import KafkaSettings


@click.command()
@files_argument
@masker_options
@kafka_options
def command(paths: tuple[Path, ...], masker: Masker, kafka: KafkaSettings) -> None:
    """Publish transcript or event files to Kafka.

    Running it again doubles nothing. Exits with 0 once Kafka has every event, 1 when it does
    not, and 2 for bad input.
    """
    files = InputFiles(paths)
    try:
        admin.check_topics(kafka, topics.INPUTS)
        count = replay(files, kafka, masker=masker)
    except (admin.SetupError, PublishError) as error:
        raise click.ClickException(str(error)) from error
    click.echo(f"Kafka has {count:,} events.", err=True)
    files.fail_on_problems()
