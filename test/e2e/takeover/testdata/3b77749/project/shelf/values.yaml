label: plain
password: ""
