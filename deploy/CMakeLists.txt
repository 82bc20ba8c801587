# systemd looks in lib, whatever the platform's folder for libraries is.
install(FILES tpcd.service DESTINATION lib/systemd/system)
