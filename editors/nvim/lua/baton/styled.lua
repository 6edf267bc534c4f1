-- Lines of highlighted text: building them, and painting them in a buffer.
local api = vim.api
local M = {}

---@alias baton.Piece [string, string?] Text, and its highlight group.

---@class baton.Line
---@field [integer] baton.Piece
---@field fill? baton.Piece It runs on to the window's edge.
---@field item? any What a key on this line acts on, in a block that lists several things.

local LINKS = {
	BatonAccent = "Special",
	BatonError = "DiagnosticError",
	BatonInfo = "DiagnosticInfo",
	BatonKey = "Identifier",
	BatonMuted = "Comment",
	BatonOk = "DiagnosticOk",
	BatonTitle = "Title",
	BatonWarning = "DiagnosticWarn",
}

for group, link in pairs(LINKS) do
	api.nvim_set_hl(0, group, { link = link, default = true })
end

---@param text string
---@return string
function M.one_line(text)
	return (text:gsub("%c+", " "))
end

---Joins the parts that are neither nil nor empty with a dot.
---@param ... string|false|nil
---@return string
function M.dotted(...)
	local parts = {}
	for index = 1, select("#", ...) do
		local part = select(index, ...)
		if part and part ~= "" then
			table.insert(parts, part)
		end
	end
	return table.concat(parts, " · ")
end

---Shortens text at its end.
---@param text string
---@param width integer
---@return string
function M.fit(text, width)
	if vim.fn.strdisplaywidth(text) <= width then
		return text
	end
	return vim.fn.matchstr(text, ("^.*\\%%<%dv"):format(math.max(width + 1, 2))) .. "…"
end

---A key that follows <LocalLeader>, as the user types it.
---@param key string|integer
---@return string
function M.local_key(key)
	return vim.fn.keytrans(vim.g.maplocalleader or "\\") .. key
end

---@param text? string
---@return string[]
function M.split(text)
	return vim.split(text or "", "\r?\n", { trimempty = true })
end

---Adds a line for each line of `text`, after the `margin` piece.
---@param lines baton.Line[]
---@param text? string|string[]
---@param group? string
---@param margin? baton.Piece
---@return baton.Line[] lines
function M.add(lines, text, group, margin)
	for _, line in
		ipairs(type(text) == "table" and text or M.split(text --[[@as string?]]))
	do
		table.insert(lines, { margin or { "" }, { line, group } })
	end
	return lines
end

---A line of keys, each with what it does.
---@param ... [string, string]
---@return baton.Line
function M.hints(...)
	local line = {}
	for _, hint in ipairs({ ... }) do
		vim.list_extend(line, { { "  " }, { hint[1], "BatonKey" }, { " " .. hint[2], "BatonMuted" } })
	end
	return line
end

---@param line baton.Line
---@return string
function M.text(line)
	local texts = {}
	for index, piece in ipairs(line) do
		texts[index] = piece[1]
	end
	return (table.concat(texts):gsub("\n", " "))
end

---Highlights lines whose text the buffer already holds, from row `top` on.
---@param buf integer
---@param namespace integer
---@param top integer
---@param lines baton.Line[]
function M.paint(buf, namespace, top, lines)
	for index, line in ipairs(lines) do
		local row, col = top + index - 1, 0
		for _, piece in ipairs(line) do
			if piece[2] then
				api.nvim_buf_set_extmark(buf, namespace, row, col, { end_col = col + #piece[1], hl_group = piece[2] })
			end
			col = col + #piece[1]
		end
		if line.fill then
			api.nvim_buf_set_extmark(buf, namespace, row, col, { virt_text = { line.fill }, virt_text_pos = "overlay" })
		end
	end
end

---Text made safe for a status line or a window bar, where `%` starts an item that can run code.
---@param text string
---@param group? string
---@return string
function M.bar_item(text, group)
	text = M.one_line(text):gsub("%%", "%%%%")
	return group and ("%%#%s#%s%%*"):format(group, text) or text
end

---A window bar with items at both ends.
---@param left string
---@param right string
---@return string
function M.bar(left, right)
	return (" %%<%s%%=  %s "):format(left, right)
end

return M
