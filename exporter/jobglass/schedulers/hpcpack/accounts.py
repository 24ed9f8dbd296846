"""Windows accounts, and the names that jobglass knows them by."""

from jobglass.settings import ClusterSettings


class Accounts:
    """Only the cluster's own domain is dropped, so that OTHER\\ada never passes for ada."""

    def __init__(self, cluster: ClusterSettings) -> None:
        self._domain = cluster.domain or (cluster.username or "").rpartition("\\")[0]

    def user(self, account: str) -> str:
        domain, _, name = account.rpartition("\\")
        if name and domain.lower() == self._domain.lower():
            return name.lower()
        return account.lower()

    def account(self, user: str) -> str:
        qualified = "\\" in user or "@" in user or not self._domain
        return user if qualified else f"{self._domain}\\{user}"
