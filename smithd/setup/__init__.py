"""Registering smith in the settings of the agents that run it."""

from smithd.setup.catalogue import Host, known_hosts
from smithd.setup.changes import Change, Status, plan, status_of
from smithd.setup.launcher import Launcher, this_smith

__all__ = ["Change", "Host", "Launcher", "Status", "known_hosts", "plan", "status_of", "this_smith"]
