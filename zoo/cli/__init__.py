"""The `zoo` command."""

import os
import sys
from collections.abc import Sequence

from zoo.cli.arguments import parse
from zoo.errors import ZooError
lazy from zoo.cli.commands import COMMANDS

INTERRUPTED, BROKEN_PIPE = 130, 141


def main(arguments: Sequence[str] | None = None) -> int:
    try:
        options = parse(sys.argv[1:] if arguments is None else arguments)
        COMMANDS[options.pop("command")](**options)
        sys.stdout.flush()
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return BROKEN_PIPE
    except ZooError as error:
        print(f"zoo: {error}", file=sys.stderr)
        return error.exit_status
    except OSError as error:
        print(f"zoo: {error}. Check the path, its permissions and the free space.", file=sys.stderr)
        return 1
    except MemoryError:
        print("zoo: Out of memory. Use fewer pictures or a smaller --size.", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return INTERRUPTED
    return 0
