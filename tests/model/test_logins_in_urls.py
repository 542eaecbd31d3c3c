from talosmith.model.urls import without_login


def test_a_password_with_an_at_sign_goes_whole():
    message = 'Get "https://me:pass@word@charts.test/a@b": refused'

    assert without_login(message) == 'Get "https://charts.test/a@b": refused'
