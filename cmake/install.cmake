# The program looks for its library in ../lib/gpuwhy, so the tree can be moved, and lib is never lib64.
install(TARGETS gpuwhy RUNTIME DESTINATION bin)
install(TARGETS preload LIBRARY DESTINATION lib/gpuwhy)
install(FILES docs/gpuwhy.1 DESTINATION share/man/man1)
install(FILES LICENSE DESTINATION share/doc/gpuwhy)
install(FILES contrib/completion.bash DESTINATION share/bash-completion/completions RENAME gpuwhy)
install(DIRECTORY contrib/ DESTINATION share/gpuwhy FILES_MATCHING PATTERN *.py PATTERN *.yml PATTERN __pycache__ EXCLUDE)
