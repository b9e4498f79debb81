"""Views and samplers: the state that code is specialised on, and the records that it reads."""
