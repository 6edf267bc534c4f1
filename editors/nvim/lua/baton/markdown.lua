-- Highlights one message at a time. Parsing the whole chat would cost more as it grows, let an open
-- fence run on into later messages, and read `__init__.py` in a tool's title as emphasis.
local M = {}

local CONCEALED = { emphasis_delimiter = "", code_span_delimiter = "" }

---@param root TSNode
---@param row integer
local function inside_fence(root, row)
	local node = root:named_descendant_for_range(row, 0, row, 1)
	while node and node:type() ~= "fenced_code_block" do
		node = node:parent()
	end
	return node and node:start() < row
end

---The last row at which parsing could start afresh: a new paragraph or list item outside any fence.
---@param root TSNode
---@param lines string[]
---@return integer
local function last_break(root, lines)
	for row = #lines - 2, 1, -1 do
		local fresh = lines[row + 1]:find(lines[row] == "" and "^%S" or "^[-*] %S")
		if fresh and not inside_fence(root, row) then
			return row
		end
	end
	return 0
end

---@param buf integer
---@param namespace integer
---@param top integer The row at which `lines` start.
---@param lines string[]
---@return integer settled How many of the lines no later text can change.
function M.paint(buf, namespace, top, lines)
	local text = table.concat(lines, "\n") .. "\n"
	local parser = vim.treesitter.get_string_parser(text, "markdown")
	parser:parse(true)
	parser:for_each_tree(function(tree, language)
		local query = vim.treesitter.query.get(language:lang(), "highlights")
		if not query then
			return
		end
		for id, node in query:iter_captures(tree:root(), text) do
			local row, col, end_row, end_col = node:range()
			if end_row >= #lines then
				end_row, end_col = #lines - 1, #lines[#lines]
			end
			vim.api.nvim_buf_set_extmark(buf, namespace, top + row, col, {
				end_row = top + end_row,
				end_col = end_col,
				hl_group = ("@%s.%s"):format(query.captures[id], language:lang()),
				priority = language == parser and 100 or 101,
				conceal = CONCEALED[node:type()],
				strict = false,
			})
		end
	end)
	return last_break(parser:trees()[1]:root(), lines)
end

return M
