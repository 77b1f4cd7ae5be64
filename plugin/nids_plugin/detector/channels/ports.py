"""What a port is commonly used for."""

from __future__ import annotations

import numpy as np

# ODD: nothing that is widely known. SERVICE: clients poll it or stay connected as a matter of
# course. CHATTER: name, time and discovery traffic, which is no channel unless it is bulky.
ODD, WEB, OTHER_WEB, SERVICE, CHATTER = range(5)
FIRST_DYNAMIC = 49152  # from here on, Windows gives out the ports of its remote calls

_SERVICES = {
    "mail": (25, 110, 143, 465, 587, 993, 995),
    "logins and files": (21, 22, 23, 111, 548, 873, 990, 2049, 3260, 3389, 5900, 5985, 5986, 22000),
    "Windows domains": (88, 135, 139, 389, 445, 464, 636, 3268, 3269, 7680, 8530, 8531, 9389),
    "chat and push": (1863, 4070, 4244, 5190, 5222, 5223, 5228, 5229, 5230, 5242, 5938, 6568),
    "calls and streams": (554, 1935, 3478, 3479, 3480, 3481, 5060, 5061, 5349, 8801, 19302, 19305),
    "tunnels": (500, 853, 1194, 1701, 1723, 4500, 7844, 41641, 51820),
    "message queues": (1883, 5671, 5672, 8883, 9092, 9093, 61616),
    "databases": (1433, 1521, 3306, 5432, 6379, 9042, 9200, 9300, 11211, 27017),
    "clusters": (179, 2379, 2380, 6443, 8300, 10250),
    "monitoring": (514, 1514, 5044, 5666, 6514, 8086, 8140, 8220, 9100, 9997, 10050, 10051),
    "devices": (102, 502, 515, 631, 1812, 4840, 7547, 8008, 8009, 20000, 44818, 47808),
}
_CHATTER = (53, 67, 68, 123, 137, 138, 161, 162, 546, 547, 1900, 3702, 5351, 5353, 5355)

USES = np.full(1 << 16, ODD, np.uint8)
USES[[80, 443]] = WEB
USES[[3128, 8000, 8080, 8443]] = OTHER_WEB
USES[[port for ports in _SERVICES.values() for port in ports]] = SERVICE
USES[list(_CHATTER)] = CHATTER
