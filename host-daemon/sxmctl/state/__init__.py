"""The one state of each board, which every view reads. Nothing here touches a port."""
