from pathlib import Path

import click


@click.command("keys")
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
@click.argument("sensors", nargs=-1, required=True)
def command(folder: Path, sensors: tuple[str, ...]) -> None:
    """Make the keys that `ship` and `serve` need over TCP.

    Give FOLDER/detector to `serve --keys`, and move FOLDER/SENSOR to that sensor, for
    `ship --keys`. Run it again to add a sensor; no key is replaced. To shut a sensor out, delete
    FOLDER/detector/sensors/SENSOR.key. Either change takes effect when `serve` reloads.
    Keys that root makes are given to the user `nids`, where there is one.

    \b
    Example:
      nids-plugin keys /etc/nids/keys office warehouse
    """
    from nids_plugin.live.keys import make_keys

    made = make_keys(folder, sensors)
    click.echo("\n".join(f"Made {path}" for path in made) or "These sensors have keys already.")
