"""The built-in methods. Each is a frozen dataclass of settings that builds a `Pipeline`."""
