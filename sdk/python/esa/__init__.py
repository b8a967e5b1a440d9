"""Write an esa adapter in Python: subclass `Adapter`, and decorate it with `export`."""

from . import helper, http, json
from .adapter import Adapter, Listing, NewRecord, Query, Records, Revision, Session, export
from .errors import (
    AuthenticationFailed,
    CheckpointExpired,
    ConfigurationInvalid,
    Delayed,
    Error,
    Fatal,
    NotFound,
    OptimisticLockFailure,
    OutcomeUnknown,
    RecordFailed,
    TryAgain,
    Unsupported,
)
from .metadata import Collection, Field, Fields, Kind, Parameter, Record, Relation, Structure

__all__ = [
    "Adapter",
    "AuthenticationFailed",
    "CheckpointExpired",
    "Collection",
    "ConfigurationInvalid",
    "Delayed",
    "Error",
    "Fatal",
    "Field",
    "Fields",
    "Kind",
    "Listing",
    "NewRecord",
    "NotFound",
    "OptimisticLockFailure",
    "OutcomeUnknown",
    "Parameter",
    "Query",
    "Record",
    "RecordFailed",
    "Records",
    "Relation",
    "Revision",
    "Session",
    "Structure",
    "TryAgain",
    "Unsupported",
    "export",
    "helper",
    "http",
    "json",
]
