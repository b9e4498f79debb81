"""A hint of which parts of an image have changed. All of it is copied even so, since an X window
forgets whatever another has covered."""
