"""The published method (Song, Wang and Yang, ACL 2023). All that skhtc adds lies outside.

``_label_encoder``  the TreeLSTMs, and the GCN of eq. 1 and 2
``_head``           attention, the classifier and its loss
``_relevancy``      eq. 3 and 4
``_confusion``      eq. 5 and 6
``_algorithm``      Algorithm 1
"""
