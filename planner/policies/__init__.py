"""From what `--policy` says to a policy: built-in names, options and plug-ins."""
