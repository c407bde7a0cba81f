// Package top shows live views: on a terminal's screen with keys to steer it, or as plain tables.
//
// A view and the user's choices make a page of lines, which knows nothing of terminals.
// Every name from a capture is made safe on its way into a line.
package top
