import http.client
import socket
import threading

from talosmith.programs.kubernetes import Api


def test_a_connection_that_the_server_closed_while_idle_is_opened_again(web):
    hung_up = threading.Event()

    def answer_and_hang_up(request):
        request.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\n{}")
        request.connection.shutdown(socket.SHUT_RDWR)
        hung_up.set()

    web.routes["/"] = answer_and_hang_up
    with Api(lambda seconds: http.client.HTTPConnection(web.host, timeout=seconds), web.url) as api:
        assert api.request("GET", "/").ok
        hung_up.wait()

        assert api.request("GET", "/").ok
