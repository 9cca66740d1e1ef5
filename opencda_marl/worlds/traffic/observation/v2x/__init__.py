"""What cars hear of one another: late, sparse and inexact messages."""
