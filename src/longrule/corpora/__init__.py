"""The texts that haystacks and questions are made from."""
