"""What `uarcs` is compared with.

A worker is run by its path, often in a peer's own environment, so it imports nothing from this package.
"""

from pathlib import Path

ITS_HUB_WORKER = Path(__file__).with_name("its_hub_worker.py")
SPEED_WORKER = Path(__file__).with_name("speed_worker.py")
