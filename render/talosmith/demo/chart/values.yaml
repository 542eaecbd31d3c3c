greeting: hi
password: ""
