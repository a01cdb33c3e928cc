"""What every back end that speaks HTTP shares."""

from longrule.backends.http.client import HttpClient, Service
from longrule.backends.http.faults import Fault

__all__ = ["Fault", "HttpClient", "Service"]
