"""Writes conn.log: ten minutes of a made-up office. Run `python -m examples.make_log`."""

from pathlib import Path

from testkit.builders import START, calm, flood, guessing, mix, scan, write_conn_log

if __name__ == "__main__":
    attacks = scan(300, start=START + 120), guessing(60), flood(400, start=START + 400)
    write_conn_log(Path(__file__).with_name("conn.log"), mix(calm(700), *attacks))
