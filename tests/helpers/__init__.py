"""Generated inputs, loopback servers and wait functions shared by the tests."""
