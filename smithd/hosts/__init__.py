"""Registering smith in the settings of the agents that run it."""

from smithd.hosts.catalogue import Host, known_hosts
from smithd.hosts.changes import Change, Status, plan, status_of
from smithd.hosts.launcher import Launcher, this_smith

__all__ = ["Change", "Host", "Launcher", "Status", "known_hosts", "plan", "status_of", "this_smith"]
