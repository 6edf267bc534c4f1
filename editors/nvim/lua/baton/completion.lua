-- Completes slash commands and @paths in the prompt, with Neovim's own menu.
local server = require("baton.server")
local state = require("baton.state")
local styled = require("baton.styled")
local task = require("baton.task")

local api = vim.api
local M = {}

local DETAIL_WIDTH = 40
local last_asked ---@type string? Showing or closing the menu counts as a change of text, and must not ask again.

---@return string text The buffer's text up to the cursor.
local function before_cursor()
	local row, col = unpack(api.nvim_win_get_cursor(0))
	return table.concat(api.nvim_buf_get_text(0, 0, 0, row - 1, col, {}), "\n")
end

---@return boolean
function M.has_selection()
	return vim.fn.complete_info({ "selected" }).selected >= 0
end

function M.close_menu()
	if vim.fn.pumvisible() == 1 then
		vim.fn.complete(vim.fn.col("."), {})
	end
end

---@param buf integer
local function update_menu(buf)
	local text = before_cursor()
	if text == last_asked or M.has_selection() then
		return
	end
	last_asked = text
	-- This only saves a request for each key. The server decides what completes.
	if not (state.id and (text:find("^/%S*$") or text:match("%S*$"):find("@"))) then
		return
	end
	local found = server.try("baton/session/complete", { session = state.id, text = text })
	local still_there = api.nvim_get_current_buf() == buf and vim.fn.mode() == "i" and before_cursor() == text
	if not (found and still_there) then
		return
	end
	local items = {}
	for _, item in ipairs(found.items) do
		if vim.trim(item.text) ~= found.replace then
			table.insert(items, { word = item.text, menu = styled.fit(item.detail or "", DETAIL_WIDTH) })
		end
	end
	vim.fn.complete(vim.fn.col(".") - #found.replace, items)
end

---@param buf integer
function M.attach(buf)
	local group = api.nvim_create_augroup("baton.completion", {})
	api.nvim_create_autocmd({ "TextChangedI", "TextChangedP" }, {
		group = group,
		buffer = buf,
		callback = function()
			task.run(update_menu, buf)
		end,
	})
	api.nvim_create_autocmd("InsertLeave", {
		group = group,
		buffer = buf,
		callback = function()
			last_asked = nil
		end,
	})
	for key, in_menu in pairs({ ["<Tab>"] = "<C-n>", ["<S-Tab>"] = "<C-p>" }) do
		vim.keymap.set("i", key, function()
			return vim.fn.pumvisible() == 1 and in_menu or key
		end, { buffer = buf, expr = true, desc = "Baton: move in the menu" })
	end
end

return M
