"""A roster and the keys of its devices, by host name, so that a history takes a few lines."""

from tieline_relay.keys import DeviceKeys, RootKey
from tieline_relay.records import Role
from tieline_relay.revoking import plan_revocation
from tieline_relay.roster import Roster

NOW = 1_000.0


class People:
    def __init__(self, first="a"):
        self.root = RootKey.generate()
        self.keys = {first: DeviceKeys.generate()}
        self.roster = Roster.found(self.root, self.keys[first], first, NOW)
        self.mesh = self.roster.mesh

    def id(self, name):
        return self.keys[name].device

    def signer(self, name):
        return self.roster.signer(self.keys[name], NOW)

    def token(self, issuer, name, role=Role.MEMBER, host=None, **terms):
        keys = self.keys.setdefault(name, DeviceKeys.generate())
        return self.signer(issuer).token(keys.public, host or name, role, NOW, **terms)

    def admit(self, issuer, name, role=Role.MEMBER, **terms):
        return self.roster.merge([self.token(issuer, name, role, **terms)])

    def member(self, name, now=NOW):
        return self.roster.view(now).members[self.id(name)]

    def plan(self, by, target, keep=(), root=None):
        return plan_revocation(self.roster, self.keys[by], self.id(target), [*map(self.id, keep)], NOW, root)

    def revoke(self, by, target, keep=(), root=None):
        plan = self.plan(by, target, keep, root)
        self.roster.merge([plan.record])
        return plan

    def present(self, now=NOW):
        return {name for name in self.keys if self.roster.view(now).current(self.id(name))}

    def copy(self):
        return list(self.roster.records.values())
