@load ./main
@load ./after-capture
